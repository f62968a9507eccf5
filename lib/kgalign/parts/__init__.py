"""What the methods share: scores, losses, samplers, layers, optimisers and training loops."""
