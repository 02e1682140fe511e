"""The lists, questions and pages that open over a screen."""
