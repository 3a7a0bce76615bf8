"""The scalar kernel: one lane at a time, which skips the branches that it does not take."""
