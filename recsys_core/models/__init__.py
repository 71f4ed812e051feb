"""The networks: tensors in, logits out."""
