"""Public reports of wrong results, re-created by a model in plain PyTorch, to score causes on."""
