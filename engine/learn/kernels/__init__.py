"""The compiled inner loops of the learners."""
