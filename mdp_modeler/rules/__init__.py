"""A file for each rule, in a folder for each subject. A rule asks evidence and yields findings."""
