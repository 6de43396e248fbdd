"""HTML, figures, widgets and reports. This layer computes no statistics."""
