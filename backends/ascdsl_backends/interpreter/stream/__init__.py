"""The Stream: what the cores issue, in an order that respects their synchronisation."""
