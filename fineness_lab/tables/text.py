"""From a file's bytes to the text of its table."""

import re

from fineness_lab.errors import InputError
from fineness_lab.tables.options import Options

_FENCE = re.compile(r"^ *(?:`{3,}|~{3})[^`~,;|\n]*$", re.MULTILINE)


def decoded(data: bytes, options: Options) -> str:
    from bs4 import UnicodeDammit

    found = UnicodeDammit(data, user_encodings=[options.encoding or "utf-8", "utf-8", "cp1252"])
    options.encoding = found.original_encoding
    if found.contains_replacement_characters or not str(options.encoding).startswith("utf"):
        options.notes.append(
            f"Decoded the text as {options.encoding}. If letters look wrong, set the read option "
            "encoding."
        )
    return found.unicode_markup or ""


def unfenced(text: str, options: Options) -> str:
    """The text inside a Markdown code fence, if the file is such a block with prose around it."""
    opening = _FENCE.search(text, 0, 2**16)
    above = text[: opening.start()] if opening else ""
    # After an odd number of quotes, the fence is inside a quoted value.
    if not opening or above.count('"') % 2:
        return text
    inside, *below = _FENCE.split(text[opening.end() :])
    # A block that is shorter than what precedes it may be a remark under the table.
    if len(re.findall(r"\S.*", inside)) <= len(re.findall(r"\S.*", above)):
        return text
    if len(below) > 1:
        raise InputError("It holds several blocks between Markdown fences. Save the table alone.")
    options.notes.append("Skipped a Markdown fence and the text around it.")
    # The lines above stay, empty, so that rows keep their numbers.
    blank = "\n" * above.count("\n")
    # skip_footer counts from the end of the file, the closing fence included.
    return blank + (inside if options.skip_footer is None else text[opening.end() :])
