//! `groupArraySorted`: the least values of a group, in order.

use arrow::{array::ArrayRef, row::Rows};
use rafthouse_types::{
    DataType, Result,
    row_binary::{read_string, read_varint, write_string, write_varint},
};

use super::{
    Call, Plan,
    each::Algorithm,
    encoding::{Encoded, Items, lists},
    states::{Form, vector_bytes},
};
use crate::scalar::{Order, keys};

pub fn plan(call: &Call, limit: usize) -> Plan {
    Least { items: Items::of_list(call.types), limit }.plan(DataType::array(call.types[0].clone())).unstored()
}

struct Least {
    items: Items,
    limit: usize,
}

/// The bytes by which a value sorts, and then those of the value.
struct Entry {
    bytes: Box<[u8]>,
    key_length: usize,
}

impl Entry {
    fn key(&self) -> &[u8] {
        &self.bytes[..self.key_length]
    }

    fn item(&self) -> &[u8] {
        &self.bytes[self.key_length..]
    }
}

#[derive(Default)]
struct State {
    /// Fewer than twice the limit.
    entries: Vec<Entry>,
    /// Whether as many entries as the limit come first, in order, so that the last of them rules out greater values.
    is_full: bool,
    entry_bytes: usize,
}

impl Least {
    fn offer(&self, state: &mut State, key: &[u8], item: &[u8]) {
        if state.is_full && key >= state.entries[self.limit - 1].key() {
            return;
        }
        state.entries.push(Entry { bytes: [key, item].concat().into(), key_length: key.len() });
        state.entry_bytes += key.len() + item.len();
        if state.entries.len() / 2 >= self.limit {
            self.trim(state);
        }
    }

    fn trim(&self, state: &mut State) {
        state.entries.sort_by(|a, b| a.key().cmp(b.key()));
        state.entries.truncate(self.limit);
        state.is_full = state.entries.len() == self.limit;
        state.entry_bytes = state.entries.iter().map(|entry| entry.bytes.len()).sum();
    }
}

impl Algorithm for Least {
    type State = State;
    type Batch = (Rows, Encoded);

    fn prepare(&self, args: &[ArrayRef]) -> Result<Self::Batch> {
        Ok((keys(&[&args[0]], Order::Ascending)?, self.items.encode(args)))
    }

    fn add(&self, state: &mut State, (keys, items): &Self::Batch, row: usize) {
        self.offer(state, keys.row(row).data(), items.at(row));
    }

    fn write(&self, state: &mut State, _: Form, out: &mut Vec<u8>) -> Result<()> {
        self.trim(state);
        write_varint(out, state.entries.len() as u64);
        for entry in &state.entries {
            write_string(out, entry.key());
            self.items.write(entry.item(), out);
        }
        Ok(())
    }

    fn read(&self, state: &mut State, _: Form, input: &mut &[u8]) -> Result<()> {
        for _ in 0..read_varint(input)? {
            self.offer(state, read_string(input)?, self.items.read(input)?);
        }
        Ok(())
    }

    fn results(&self, states: &mut [State]) -> Result<ArrayRef> {
        states.iter_mut().for_each(|state| self.trim(state));
        let mut columns = self.items.decode(&mut states.iter().flat_map(|state| &state.entries).map(Entry::item))?;
        lists(states.iter().map(|state| state.entries.len()), columns.swap_remove(0))
    }

    fn heap_bytes(state: &State) -> usize {
        vector_bytes(&state.entries) + state.entry_bytes
    }
}
