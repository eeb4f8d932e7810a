"""Writes COMTRADE records of faults whose phasors are known."""

import numpy as np

ROLES = ("va", "vb", "vc", "ia", "ib", "ic")
RATIOS = [(2400, 120)] * 3 + [(600, 5)] * 3
FULL_SCALE = {"ascii": 99_000, "binary": 32_767, "binary32": 2**30, "float32": 10_000}
TYPES = {"binary": "<i2", "binary32": "<i4", "float32": "<f4"}


def size_name(moment, role):
    return f"{moment}.meter.{role}_{'v' if role[0] == 'v' else 'a'}"


def phasors(snapshot, moment):
    sizes = np.array([snapshot[size_name(moment, role)] for role in ROLES])
    return sizes * np.exp(1j * np.radians([snapshot[f"{moment}.meter.{role}_deg"] for role in ROLES]))


def snapshot_of(pre, fault):
    snapshot = {}
    for moment, values in (("pre", pre), ("fault", fault)):
        for role, value in zip(ROLES, values, strict=True):
            snapshot |= {size_name(moment, role): abs(value), f"{moment}.meter.{role}_deg": np.angle(value, deg=True)}
    return snapshot


def waveforms(
    snapshot,
    *,
    frequency_hz=60,
    off_nominal_hz=0.0,
    per_cycle=64,
    inception_s=0.1,
    duration_s=0.08,
    after_s=0.06,
    tau_s=0.02,
    noise=0.0,
    transient_hz=None,
    opens=True,
    trips=True,
    seed=0,
):
    """Times, and six rows of primary values. Currents are continuous at inception, and each ends at a zero."""
    time = np.arange(0, inception_s + duration_s + after_s, 1 / (per_cycle * frequency_hz))
    omega = 2 * np.pi * (frequency_hz + off_nominal_hz)
    pre, fault = (2**0.5 * phasors(snapshot, moment)[:, None] for moment in ("pre", "fault"))
    before, during = (pre * np.exp(1j * omega * time)).real, (fault * np.exp(1j * omega * time)).real
    jump, since = ((pre - fault) * np.exp(1j * omega * inception_s)).real, (time - inception_s).clip(min=0)
    during[3:] += jump[3:] * np.exp(-since / tau_s)
    if transient_hz:
        during[:3] += jump[:3] * np.exp(-since / 0.004) * np.cos(2 * np.pi * transient_hz * since)
    values = np.where(time >= inception_s, during, before)
    for phase in range(3):
        zeros = np.flatnonzero((np.diff(np.sign(during[3 + phase])) != 0) & (time[1:] >= inception_s + duration_s))
        if opens and len(zeros):
            values[phase, zeros[0] + 1 :] = before[phase, zeros[0] + 1 :]
            values[3 + phase, zeros[0] + 1 :] = 0 if trips else before[3 + phase, zeros[0] + 1 :]
    return time, values + noise * np.abs(pre) * np.random.default_rng(seed).standard_normal(values.shape)


def write_record(
    time,
    values,
    *,
    form="binary",
    revision=1999,
    cff=False,
    frequency_hz=60,
    names=None,
    stamps=False,
    title="Test substation,Relay 7",
    ratios=RATIOS,
    remarks="",
):
    """The files of a record, by name. From 1999 on the values are secondary; the voltages are in kV."""
    names = names or [role.upper() for role in ROLES]
    lines = [
        title + (f",{revision}" if revision > 1991 else ""),
        f"{len(names) + 1},{len(names)}A,1D",
    ]
    top, counts = FULL_SCALE[form], []
    for place, (name, wave) in enumerate(zip(names, values, strict=True)):
        unit, scale = ("kV", 1000) if place < 3 else ("A", 1)
        primary, secondary = ratios[min(place, 5)]
        row = wave / scale / (primary / secondary if revision > 1991 else 1)
        step = 1.2 * (np.nanmax(np.abs(row)) or 1) / top
        counts.append(row / step if form == "float32" else np.rint(row / step))
        ratio = f",{primary},{secondary},S" if revision > 1991 else ""
        lines.append(f"{place + 1},{name},,,{unit},{step:.9e},0,0,{-top},{top}{ratio}")
    lines += ["1,TRIP,,,0" if revision > 1991 else "1,TRIP,0", str(frequency_hz)]
    lines += ["0", f"0,{len(time)}"] if stamps else ["1", f"{1 / time[1]:.6f},{len(time)}"]
    date = "03/02/2024" if revision > 1991 else "02/03/24"
    lines += [f"{date},14:05:06.000000", f"{date},14:05:06.100000", form.upper()]
    lines += {1991: [], 1999: ["1"], 2013: ["1", "0,0", "0,0"]}[revision]
    configuration = "".join(f"{line}\r\n" for line in lines).encode()

    numbers, microseconds = np.arange(1, len(time) + 1), np.rint(time * 1e6)
    if form == "ascii":
        rows = np.column_stack([numbers, microseconds, *counts, 0 * time]).tolist()
        data = "".join(",".join("" if np.isnan(v) else str(int(v)) for v in row) + "\r\n" for row in rows).encode()
    else:
        table = np.zeros(len(time), [("n", "<u4"), ("t", "<u4"), ("analog", TYPES[form], len(names)), ("d", "<u2")])
        table["n"], table["t"], table["analog"] = numbers, microseconds, np.transpose(counts)
        data = table.tobytes()
    if not cff:
        return {"event.cfg": configuration, "event.dat": data}
    size = "" if form == "ascii" else f": {len(data)}"
    header = "--- file type: HDR ---\r\n" + (remarks and f"{remarks}\r\n")
    middle = f"--- file type: INF ---\r\n{header}--- file type: DAT {form.upper()}{size} ---\r\n"
    return {"event.cff": b"--- file type: CFG ---\r\n" + configuration + middle.encode() + data}


def record_files(snapshot, *, form="binary", revision=1999, cff=False, frequency_hz=60, **shape):
    time, values = waveforms(snapshot, frequency_hz=frequency_hz, **shape)
    return write_record(time, values, form=form, revision=revision, cff=cff, frequency_hz=frequency_hz)


def radial_fault(phases=(0,), fault_ohm=1.0, line_ohm=0.3 + 0.8j, load_a=400 - 190j, source_ohm=0.035 + 0.277j):
    """The snapshot of a fault to ground on a 4 kV line whose phases are not coupled."""
    turns = np.exp(-2j * np.pi / 3 * np.arange(3))
    drawn = np.isin(range(3), phases) * 2400 * turns / (source_ohm + line_ohm + fault_ohm)
    return snapshot_of(
        np.r_[2400 * turns, load_a * turns], np.r_[2400 * turns - source_ohm * drawn, load_a * turns + drawn]
    )


def random_fault(random):
    """A snapshot, and the shape of its record: 0.1 to 40 ohms for 2 to 8 cycles, off the nominal frequency."""
    snapshot = radial_fault(
        phases=random.permutation(3)[: random.integers(1, 4)],
        fault_ohm=np.exp(random.uniform(np.log(0.1), np.log(40))),
        load_a=random.uniform(0.3, 1.6) * (400 - 190j),
    )
    return snapshot, {
        "inception_s": random.uniform(0.05, 0.2),
        "duration_s": random.uniform(2, 8) / 60,
        "tau_s": random.uniform(0.003, 0.06),
        "off_nominal_hz": random.uniform(-0.5, 0.5),
        "noise": 0.002,
        "trips": random.random() < 0.7,
    }
