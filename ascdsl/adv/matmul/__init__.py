"""Matrix multiplication, from one tile's pipeline (`block`) up to `asc.adv.Matmul` (`client`)."""
