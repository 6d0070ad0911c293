"""Commands that go through many files: what they write, and what they can resume."""
