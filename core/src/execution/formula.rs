//! Turns consecutive arithmetic tasks of a chain into one formula for the kernel of that name.

use std::ops::Range;

use smallvec::SmallVec;

use super::Watcher;
use super::chain::{Action, Operand, Task};
use super::run::Slots;
use crate::graph::{Elementwise, Few, NodeId};
use crate::kernel::{Address, Element, Instruction, Operation, RunFormula, Slice, SliceMut};

/// A longer formula might read more tensors at once than the CPU can fetch ahead.
const MAX_TASKS: usize = 24;

#[derive(Default)]
pub(super) struct Formula {
    pub instructions: Vec<Instruction>,
    /// Finished tensors and numbers.
    pub inputs: Vec<Operand>,
    /// The places that it reads or writes.
    pub outputs: Vec<usize>,
    /// The nodes that the watcher sees afterwards, with their positions in `outputs`.
    shown: Few<(NodeId, usize)>,
}

/// The same work as `tasks`, which use this many `places`.
pub(super) fn merge(tasks: Vec<Task>, places: usize) -> Vec<Task> {
    // How many tasks later each result is last read. A kept one is read after the chain.
    let (mut read_later, mut last_reader) = (vec![0; tasks.len()], vec![0_usize; places]);
    for (index, task) in tasks.iter().enumerate().rev() {
        let last = std::mem::take(&mut last_reader[task.place]);
        read_later[index] =
            if task.kept.is_some() { usize::MAX } else { last.saturating_sub(index) };
        if let Action::Map(_, _, operands) = &task.action {
            for operand in operands {
                if let Operand::Place(place) = *operand {
                    last_reader[place] = last_reader[place].max(index);
                }
            }
        }
    }

    let (mut merged, mut start) = (Vec::new(), 0);
    let mut rest = tasks.into_iter();
    while !rest.as_slice().is_empty() {
        let fits = |task: &&Task| arithmetic(task).is_some();
        let count = rest.as_slice().iter().take(MAX_TASKS).take_while(fits).count();
        let formula =
            (count > 1).then(|| Formula::new(&rest.as_slice()[..count], &read_later[start..]));
        let last = rest.nth(count.max(1) - 1).expect("that many tasks are left");
        merged.push(match formula {
            Some(formula) => {
                Task { action: Action::Formula(Box::new(formula)), is_shown: false, ..last }
            }
            None => last,
        });
        start += count.max(1);
    }
    merged
}

/// The operands of `task`, and its operation: with the first in the registers, with the last one
/// there, and with a number for the last.
fn arithmetic(task: &Task) -> Option<([Operation; 3], &[Operand])> {
    use Operation::*;
    let Action::Map(op, site, operands) = &task.action else { return None };
    // Only a kept tensor's place is sure to hold it still when the formula ends.
    if site.format.is_some() || task.is_shown && task.kept.is_none() {
        return None;
    }
    let operations = match op {
        Elementwise::Add => [Add, Add, AddNumber],
        Elementwise::Sub => [Sub, SubFrom, SubNumber],
        Elementwise::Mul => [Mul, Mul, MulNumber],
        Elementwise::Div => [Div, DivInto, DivNumber],
        Elementwise::Square => [Square; 3],
        Elementwise::Sqrt => [Sqrt; 3],
        _ => return None,
    };
    Some((operations, operands))
}

/// Where a formula has the value of a place.
#[derive(Clone, Copy)]
enum Location {
    Output,
    Temporary,
    /// Nowhere: it is a finished tensor times a number, and its one reader, a sum, takes it in.
    Scaled([Operand; 2]),
}

/// Writes the instructions of a formula.
#[derive(Default)]
struct Writer {
    formula: Formula,
    /// The places that were written, the latest last.
    written: Vec<(Operand, Location)>,
    /// What the registers hold.
    held: Option<Operand>,
}

impl Writer {
    /// Adds the first of `tasks`, whose result is last read so many tasks `later`.
    fn add(&mut self, tasks: &[Task], later: usize) {
        let task = &tasks[0];
        let (operations, operands) = arithmetic(task).expect("only those are merged");
        let (result, stays) = (Operand::Place(task.place), later < tasks.len());
        if let (Operation::Mul, &[tensor @ Operand::Finished(_), number @ Operand::Number(_)]) =
            (operations[0], operands)
            && stays
            && is_only_added(result, &tasks[1..=later])
        {
            self.held.take_if(|held| *held == result);
            return self.written.push((result, Location::Scaled([tensor, number])));
        }
        self.apply(operations, operands);
        self.written.push((result, if stays { Location::Temporary } else { Location::Output }));
        self.held = Some(result);
        let is_read_once = |next| arithmetic(next).is_some_and(|(_, read)| read != [result; 2]);
        if !(stays && later == 1 && is_read_once(&tasks[1])) {
            self.push(Operation::Store, Some(result), None);
        }
        if task.is_shown {
            self.push(Operation::Summarise, Some(result), None);
            self.formula.shown.push((task.id, position(&mut self.formula.outputs, task.place)));
        }
    }

    fn apply(&mut self, [in_order, reversed, with_number]: [Operation; 3], operands: &[Operand]) {
        let (first, last) = (operands[0], operands.get(1).copied());
        let is_reversed = self.held != Some(first) && last.is_some() && self.held == last;
        let (operation, other) =
            if is_reversed { (reversed, Some(first)) } else { (in_order, last) };
        if self.held != Some(first) && !is_reversed {
            if let Location::Scaled([tensor, number]) = self.location(first) {
                self.push(Operation::Load, Some(tensor), None);
                self.push(Operation::MulNumber, None, Some(number));
            } else {
                self.push(Operation::Load, Some(first), None);
            }
        }
        match other.map(|other| (other, self.location(other))) {
            Some((Operand::Number(_), _)) => self.push(with_number, None, other),
            Some((_, Location::Scaled([tensor, number]))) => {
                self.push(Operation::AddScaled, Some(tensor), Some(number));
            }
            _ => self.push(operation, other, None),
        }
    }

    fn location(&self, operand: Operand) -> Location {
        let latest = self.written.iter().rfind(|written| written.0 == operand);
        latest.map_or(Location::Output, |written| written.1)
    }

    fn push(&mut self, operation: Operation, tensor: Option<Operand>, number: Option<Operand>) {
        let tensor = tensor.map(|tensor| match (tensor, self.location(tensor)) {
            (Operand::Place(place), Location::Temporary) => {
                Address::Temporary(position(&mut self.formula.outputs, place))
            }
            (Operand::Place(place), _) => {
                Address::Output(position(&mut self.formula.outputs, place))
            }
            _ => Address::Input(position(&mut self.formula.inputs, tensor)),
        });
        let number = number.map(|number| position(&mut self.formula.inputs, number));
        self.formula.instructions.push(Instruction { operation, tensor, number });
    }
}

/// Whether the last of `tasks` is a sum, and the only one of them that reads `operand`.
fn is_only_added(operand: Operand, tasks: &[Task]) -> bool {
    let mut readers = tasks.iter().filter_map(arithmetic).filter(|task| task.1.contains(&operand));
    matches!((readers.next(), readers.next()), (Some(([Operation::Add, ..], _)), None))
}

/// The position of `item`, which is added if it is new.
fn position<T: PartialEq>(items: &mut Vec<T>, item: T) -> usize {
    items.iter().position(|own| *own == item).unwrap_or_else(|| {
        items.push(item);
        items.len() - 1
    })
}

impl Formula {
    fn new(tasks: &[Task], read_later: &[usize]) -> Self {
        let mut writer = Writer::default();
        writer.formula.instructions.reserve(2 * tasks.len());
        writer.formula.inputs.reserve(tasks.len());
        writer.written.reserve(tasks.len());
        (0..tasks.len()).for_each(|index| writer.add(&tasks[index..], read_later[index]));
        writer.formula
    }

    /// Computes the elements in `range`, which the `places` hold from their start, and shows them.
    pub fn run<E: Element>(
        &self,
        kernel: RunFormula<E>,
        slots: &Slots,
        watcher: &Watcher,
        places: &mut [SliceMut],
        range: Range<usize>,
    ) {
        let (mut inputs, mut outputs) = (SmallVec::<[_; 16]>::new(), SmallVec::<[_; 16]>::new());
        for input in &self.inputs {
            inputs.push(match *input {
                Operand::Finished(id) => &slots.get(id).typed()[range.clone()],
                Operand::Number(id) => slots.get(id).typed(),
                Operand::Place(_) => unreachable!("a place is an output"),
            });
        }
        for &place in &self.outputs {
            outputs.push(std::mem::take(&mut places[place]).typed());
        }
        let summaries = kernel(&self.instructions, &inputs, &mut outputs, range.len());
        for &(id, k) in &self.shown {
            let seen = if watcher.wants_signs { &summaries[k] } else { &outputs[k][..range.len()] };
            watcher.show(id, range.start, Slice::new(seen));
        }
        for (k, &place) in self.outputs.iter().enumerate() {
            places[place] = SliceMut::new(std::mem::take(&mut outputs[k]));
        }
    }
}
