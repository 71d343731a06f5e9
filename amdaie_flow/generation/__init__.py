"""Text generation from a Hugging Face language model, with nothing written for each family."""
