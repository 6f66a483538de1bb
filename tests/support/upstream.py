"""Seeded samples of the small cases in upstream's test programs."""

import csv
import math
import mmap
import random
import re
import struct
from collections import defaultdict

# Offsets in rocBLAS 6.4's test records.
CATEGORY, SIZES, LEADING_DIMENSIONS, BATCH_COUNT = 128, 344, 384, 432


def slice_rocblas_cases(source, out, count, seed):
    """Cuts rocblas-test's 933 MB of cases to `count` a function, and says how many that is."""
    with source.open("rb") as file:
        data = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
    record = data.find(b"ROCblas") - 8
    header = record + 16
    by_function = defaultdict(list)
    for at in range(header, len(data), record):
        if data[at + CATEGORY : at + CATEGORY + 6] == b"quick\0":
            function = data[at : at + 64].split(b"\0")[0]
            sizes = struct.unpack_from("3q", data, at + SIZES)
            leading = struct.unpack_from("4q", data, at + LEADING_DIMENSIONS)
            (batch,) = struct.unpack_from("q", data, at + BATCH_COUNT)
            small = min(sizes) > 0 and max(sizes) <= 130 and max(leading) <= 1100 and 0 < batch <= 5
            if small and b"bad_arg" not in function:
                by_function[function].append(at)
    picked = sorted(sample(by_function, count, seed))
    out.write_bytes(data[:header] + b"".join(data[at : at + record] for at in picked))
    return len(picked)


def sample(groups, count, seed):
    rng = random.Random(seed)
    return [one for group in groups.values() for one in rng.sample(group, min(len(group), count))]


def ggml_cases(listing, count, seed):
    """`count` of the smallest third of each operation's cases, for each type of its first input.

    `listing` is what `test-backend-ops support --output csv` prints.
    """
    groups = defaultdict(list)
    rows = csv.DictReader(line for line in listing.splitlines() if line.startswith('"'))
    for row in rows:
        if row["supported"] == "1":
            first_type = re.search(r"type\w*=(\w+)", row["op_params"])
            case = f"{row['op_name']}({row['op_params']})"
            groups[row["op_name"], first_type and first_type[1]].append(case)

    def size(case):
        return math.prod(
            int(number) or 1 for number in re.findall(r"(?<=[=,\[])\d+(?=[,\])])", case)
        )

    small = {key: sorted(cases, key=size)[: len(cases) // 3 + 1] for key, cases in groups.items()}
    return sample(small, count, seed)
