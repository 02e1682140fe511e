"""The steps of a reply over token ids: plan, heal, sample, stop. The local model and llama-server share them."""
