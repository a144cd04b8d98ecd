"""From the sizes of claims to verdicts, and the cautions that go with them."""
