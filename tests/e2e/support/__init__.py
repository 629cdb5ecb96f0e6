"""What the end-to-end tests share: running memtrace, reading its reports, looking into /proc."""
