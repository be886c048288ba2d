"""GMP: Generative Multimodal Prompt (Yang et al., Findings of ACL 2023), on stock BART."""
