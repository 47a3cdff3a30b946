"""One description for each built-in operator, method, family, activation and loss.

A description reaches its mathematics only inside its builder, so that listing the parts imports no torch.
"""
