"""The picture of one LDS instruction: a column for each bank and a row for each cycle, phase by phase."""

import itertools

from layoutalg.errors import LayoutError
from layoutalg.hardware.banks import LdsInstruction, Request, bank_queues, lane_ranges
from layoutalg.hardware.conflicts import BankConflicts, bank_conflicts
from layoutalg.hardware.tables import BANK_BYTES
from layoutalg.program.window import TileWindow
from layoutalg.show import blocks
from layoutalg.show.blocks import FAINT, FAULTY, OUTLINED, SKY, Block, Cell, Grid, Style
from layoutalg.show.region import Options

_SERVED = Style(SKY)
_IDLE = FAINT._replace(strength=0.03)
_BANKS_WIDTH = 640


def window_bank_blocks(window: TileWindow, options: Options) -> list[Block]:
    try:
        conflicts = bank_conflicts(window, options.op, options.target, options.dialect)
    except LayoutError as error:  # the window itself is still worth seeing
        return [blocks.paragraph(f"Its banks cannot be drawn: {error}")]
    return conflict_blocks(conflicts, options)


def conflict_blocks(conflicts: BankConflicts, options: Options) -> list[Block]:
    place = ", ".join([conflicts.where, *(f"{name}={value}" for name, value in conflicts.sizes.items())])
    return _blocks(repr(conflicts), conflicts.worst, f" in {place}", options)


def instruction_blocks(instruction: LdsInstruction, options: Options) -> list[Block]:
    return _blocks(repr(instruction), instruction, "", options)


def _blocks(words: str, instruction: LdsInstruction, where: str, options: Options) -> list[Block]:
    title, *details = (line.strip() for line in words.splitlines())
    lane = None if options.thread is None else options.thread % len(instruction.addresses)
    notes: list[Block] = [blocks.paragraph(*details)] if details else []
    return [blocks.heading(title), *notes, _grid(instruction, where, lane)]


def _grid(instruction: LdsInstruction, where: str, picked: int | None) -> Grid:
    labels: list[str] = []
    cells = {}
    has_broadcast = False
    for phase, (lanes, degree) in enumerate(zip(instruction.phases, instruction.phase_degrees)):
        requests = bank_queues(instruction, lanes)
        for bank, turn in itertools.product(range(instruction.bank_count), range(degree)):
            queue, row = requests.get(bank, []), len(labels) + turn
            place = f"phase {phase}, bank {bank}"
            if turn < len(queue):
                cells[row, bank] = _request_cell(place, queue, turn, picked)
                has_broadcast |= len(queue[turn][1]) > 1
            else:
                cells[row, bank] = Cell((), f"{place}: idle", _IDLE, run=row)
        labels += [str(phase), *[""] * (degree - 1)]
    legend = [(_SERVED, "served at once")]
    legend += [(FAULTY, "conflict: waits for the bank")] * (instruction.degree > 1)
    legend += [(OUTLINED, f"lane {picked}")] * (picked is not None)
    title = f"Lanes by bank{where}; a row is one cycle" + ", + marks a broadcast" * has_broadcast
    banks = list(map(str, range(instruction.bank_count)))
    return Grid(title, "phase", "bank", labels, banks, cells, legend, narrowest=_BANKS_WIDTH // len(banks))


def _request_cell(place: str, queue: list[Request], turn: int, picked: int | None) -> Cell:
    dword, asking = queue[turn]
    is_shared = len(asking) > 1
    hover = f"{place}: lane{'s' * is_shared} {lane_ranges(asking)} at byte {dword * BANK_BYTES}"
    if len(queue) > 1:
        rivals = {lane for _, others in queue for lane in others} - set(asking)
        hover += f"; conflicts with {lane_ranges(rivals)}"
    style = (FAULTY if turn else _SERVED)._replace(outlined=picked in asking)
    return Cell((f"{asking[0]}{'+' * is_shared}",), hover, style, asking, asking[0])
