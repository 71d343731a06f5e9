"""What ops on tensors compute, in terms that do not depend on how an exporter spelled them."""
