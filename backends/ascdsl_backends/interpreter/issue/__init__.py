"""The scalar units: they run a Program's control flow and issue its instructions."""
