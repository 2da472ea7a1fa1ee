"""Which questions to ask of a descriptor, distribution, window or launch, and the report on them."""
