"""The networks, and what they share: inputs, patches, backbones and the training loop. They run from arrays alone."""
