"""Reads what `memtrace doctor` prints."""


def findings(doctor):
    """By topic: the verdict and the text, on one line. Findings on one topic are joined."""
    found = {}
    topic = None
    for line in doctor.stdout.split("\n\n")[0].splitlines():
        topic = line[9:24].strip() or topic
        found[topic] = " ".join(f"{found.get(topic, '')} {line[:9]} {line[24:]}".split())
    return found
