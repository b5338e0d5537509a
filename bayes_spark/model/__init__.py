"""A model is a prior plus blocks; probabilities, decisions and reasons come from their terms."""
