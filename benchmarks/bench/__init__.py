"""`make bench`: trimtab's speed, each figure beside a reference measured in the same run."""
