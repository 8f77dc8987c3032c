"""A count of the edits made to any pipeline, so that a repeated realize need not look for them."""

count = 0


def note_change() -> None:
    """Call this for every edit of a definition, a schedule or a constraint."""
    global count
    count += 1
