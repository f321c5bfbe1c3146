"""A kernel lowers to the same Program whatever the hashes of its names are."""

import dataclasses

import ascdsl as asc
from ascdsl_isa.program.ir import Assign, If, walk

FIELDS = ("one", "two", "three", "four", "five", "six", "seven", "eight")
Record = dataclasses.make_dataclass("Record", FIELDS, frozen=True)


@asc.jit
def chooses_a_record(n: int):
    if n > 0:
        record = Record(0, 1, 2, 3, 4, 5, 6, 7)
        asc.printf("positive")
    else:
        record = Record(1, 2, 3, 4, 5, 6, 7, 8)
    print(*[getattr(record, field) for field in FIELDS])


def test_a_records_fields_are_joined_in_their_own_order():
    (branch,) = (each for each in walk(chooses_a_record.compile().body) if isinstance(each, If))
    copies = [each.destination.name for each in branch.otherwise if isinstance(each, Assign)]
    assert copies == [f"record_{field}" for field in FIELDS]
