"""What runs in the studio's process. The server imports these modules too, so none loads matplotlib at its top."""
