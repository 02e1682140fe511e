"""Downloads models and tokenizers from Hugging Face."""
