"""Plain figures in, marks on a matplotlib figure out. The server imports these, so none loads matplotlib at its top."""
