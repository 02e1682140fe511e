"""The screen that shows a text in one tokenizer or two."""
