"""Users' estimators and the built-in learners, behind one way to fit and predict; and tuning."""
