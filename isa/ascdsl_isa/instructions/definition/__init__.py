"""What an instruction's definition states: operands, rules, steps and synchronisation."""
