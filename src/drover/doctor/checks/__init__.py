"""Each check is a pure function of a snapshot, and yields the symptoms that it sees."""
