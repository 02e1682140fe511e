"""Figures and explanations as styled lines, for the screen and the command line alike."""
