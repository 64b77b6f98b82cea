//! Counts what each statement really allocates, and refuses more at its limit or the node's.
//!
//! An allocation cannot fail without ending the process. So the allocator only counts, and work asks [`admit`] between
//! its steps, and before any step that could make much more than it reads.
//!
//! A large block, such as a column or a hash table, ends in a pointer to its [`Account`], and so is given back to the
//! right one by whichever thread frees it. Small ones are not worth that: they count only until the thread leaves the
//! account, and an operator that keeps many of them reserves their bytes itself.

use std::{
    alloc::{GlobalAlloc, Layout},
    cell::Cell,
    ptr,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicIsize, Ordering::Relaxed},
    },
};

use arrow::array::Array;
use rafthouse_types::{DataType, Result, bail, text::text_bytes};

/// A smaller block has no tag.
const TAGGED_BYTES_MIN: usize = 4097;
/// A thread looks at the limits once for about this many bytes. The node counts in such steps, so that statements
/// seldom write to what they share.
const STEP_BYTES: isize = 1 << 20;
/// Added to every limit, for the batches on their way between operators. A statement that holds less is a small one.
const SPARE_BYTES: isize = 32 << 20;
/// The limit of an expression that no query computes, such as a default or a key.
const LONE_BYTES_MAX: usize = 2 << 30;
/// Added to a closed account, which is negative from then on.
const CLOSED: isize = isize::MIN / 2;

/// What all statements of a node hold.
#[derive(Debug)]
pub struct NodeAccount {
    limit: isize,
    steps: AtomicIsize,
}

impl NodeAccount {
    pub fn new(limit: usize) -> Self {
        Self { limit: signed(limit), steps: AtomicIsize::new(0) }
    }

    /// What a statement that holds `own` may add. The small ones go on while a large one has filled the node.
    fn room(&self, own: isize) -> isize {
        let left = self.limit + SPARE_BYTES - self.steps.load(Relaxed) * STEP_BYTES;
        let left_to_small = (SPARE_BYTES - own).min(left + self.limit / 4 + SPARE_BYTES);
        left.max(left_to_small).max(STEP_BYTES - own)
    }
}

/// What one statement holds.
#[derive(Debug, Default)]
pub struct Account {
    held: AtomicIsize,
    peak: AtomicIsize,
    limits: OnceLock<(isize, Arc<NodeAccount>)>,
}

impl Account {
    /// Must come before the first [`Account::enter`]. A `limit` of 0 leaves only the node's.
    pub fn open(&self, limit: usize, node: Arc<NodeAccount>) {
        let _ = self.limits.set((signed(if limit == 0 { usize::MAX } else { limit }), node));
    }

    /// Refuses all further work. What the statement has left to a table or a cache no longer counts for the node.
    pub fn close(&self) {
        self.tell_node(self.held.swap(CLOSED, Relaxed), 0);
    }

    pub fn held(&self) -> usize {
        self.held.load(Relaxed).max(0) as usize
    }

    pub fn peak(&self) -> usize {
        self.peak.load(Relaxed) as usize
    }

    /// The bytes that the statement may still take.
    pub fn room(&self) -> usize {
        let (own, unlimited) = (self.held() as isize, isize::MAX);
        let room = self.limits.get().map_or(unlimited, |(limit, node)| node.room(own).min(limit + SPARE_BYTES - own));
        room.max(0) as usize
    }

    /// The account that this thread is in.
    pub fn current() -> Option<Arc<Self>> {
        let account = THREAD.with(|thread| thread.account.get());
        // SAFETY: `enter` borrows the `Arc` for as long as the thread points into it.
        (!account.is_null()).then(|| unsafe {
            Arc::increment_strong_count(account);
            Arc::from_raw(account)
        })
    }

    /// Counts what this thread allocates during `work`.
    pub fn enter<T>(self: &Arc<Self>, work: impl FnOnce() -> T) -> T {
        struct Leave(*const Account);

        impl Drop for Leave {
            fn drop(&mut self) {
                THREAD.with(|thread| thread.switch(self.0));
            }
        }

        let _leave = Leave(THREAD.with(|thread| thread.switch(Arc::as_ptr(self))));
        work()
    }

    /// Gives what is held now.
    fn add(&self, bytes: isize) -> isize {
        let before = self.held.fetch_add(bytes, Relaxed);
        self.tell_node(before, before + bytes);
        before + bytes
    }

    fn tell_node(&self, before: isize, now: isize) {
        let steps = now / STEP_BYTES - before / STEP_BYTES;
        if let Some((_, node)) = self.limits.get().filter(|_| before >= 0 && steps != 0) {
            node.steps.fetch_add(steps, Relaxed);
        }
    }

    /// What is held, unless the account is closed.
    fn held_if_open(&self) -> Result<isize> {
        match self.held.load(Relaxed) {
            ..0 => bail!(QUERY_WAS_CANCELLED, "Query was cancelled"),
            own => Ok(own),
        }
    }

    fn check(&self, bytes: isize) -> Result<()> {
        let own = self.held_if_open()?;
        let Some((limit, node)) = self.limits.get() else { return Ok(()) };
        let wanted = own + bytes;
        if wanted > limit + SPARE_BYTES {
            bail!(MEMORY_LIMIT_EXCEEDED, "The query would use {wanted} bytes, and max_memory_usage is {limit}");
        }
        if bytes > node.room(own) {
            let limit = node.limit;
            bail!(MEMORY_LIMIT_EXCEEDED, "The query would use {wanted} bytes, and all together may use {limit}");
        }
        Ok(())
    }
}

/// Leaves room for sums of a few.
fn signed(bytes: usize) -> isize {
    bytes.min(isize::MAX as usize / 4) as isize
}

struct Thread {
    /// Null outside any.
    account: Cell<*const Account>,
    /// Allocated since the last look at the limits.
    unchecked: Cell<isize>,
    /// Admitted and counted, but not yet allocated. Threads that ask at once must not all be given the same room.
    promised: Cell<isize>,
    /// The bytes of small blocks made less those freed: since the last look, and as far as the account was told.
    small: Cell<isize>,
    small_told: Cell<isize>,
}

thread_local! {
    // Constant and without a destructor, so the allocator may use it at any time.
    static THREAD: Thread =
        const { Thread { account: Cell::new(ptr::null()), unchecked: Cell::new(0), promised: Cell::new(0), small: Cell::new(0), small_told: Cell::new(0) } };
}

impl Thread {
    fn account(&self) -> Option<&Account> {
        // SAFETY: `enter` borrows the account for as long as the thread points at it, and no caller outlives that.
        unsafe { self.account.get().as_ref() }
    }

    /// Gives the account that the thread was in.
    fn switch(&self, account: *const Account) -> *const Account {
        let passing = self.promised.take() + self.small_told.take();
        if let Some(left) = self.account().filter(|_| passing > 0) {
            left.add(-passing);
        }
        self.small.set(0);
        self.unchecked.set(STEP_BYTES);
        self.account.replace(account)
    }

    #[cold]
    fn admit(&self, bytes: usize) -> Result<()> {
        let more = (signed(bytes) - self.promised.get()).max(0);
        let small = self.small.take().max(-self.small_told.get());
        match self.account() {
            Some(account) => {
                account.add(small);
                self.small_told.set(self.small_told.get() + small);
                account.check(more)?;
                account.add(more);
                self.promised.set(self.promised.get() + more);
            }
            None if bytes > LONE_BYTES_MAX => {
                bail!(MEMORY_LIMIT_EXCEEDED, "An expression would use more than {LONE_BYTES_MAX} bytes")
            }
            None => {}
        }
        self.unchecked.set(0);
        Ok(())
    }

    fn charge(&self, bytes: isize) -> Tag {
        let account = Account::current()?;
        let promised = self.promised.get().min(bytes);
        self.promised.set(self.promised.get() - promised);
        self.unchecked.set(self.unchecked.get() + bytes);
        let held = account.add(bytes - promised) - self.promised.get();
        if held > account.peak.load(Relaxed) {
            account.peak.fetch_max(held, Relaxed);
        }
        Some(account)
    }
}

/// Fails if the statement is past its memory, or would be with `bytes` more. Cheap enough to ask for every row.
#[inline]
pub fn admit(bytes: usize) -> Result<()> {
    THREAD.with(|thread| {
        let more = (signed(bytes) - thread.promised.get()).max(0);
        if more + thread.unchecked.get() + thread.small.get().max(0) < STEP_BYTES {
            Ok(())
        } else {
            thread.admit(bytes)
        }
    })
}

/// [`admit`], for the text of a column of arrays, tuples or maps. Other values are small enough to check once written.
pub fn admit_text(data_type: &DataType, array: &dyn Array) -> Result<()> {
    if data_type.non_nullable().is_composite() { admit(text_bytes(data_type, array)) } else { Ok(()) }
}

/// Fails once the statement has ended. For work that may take long without allocating, and so without a look at that.
pub(crate) fn check_running() -> Result<()> {
    THREAD.with(|thread| thread.account().map_or(Ok(()), |account| account.held_if_open().map(drop)))
}

/// Runs `work` in the thread's account, or else in one of its own.
pub(crate) fn limited<T>(work: impl FnOnce() -> T) -> T {
    if THREAD.with(|thread| thread.account().is_some()) {
        return work();
    }
    let account = Arc::<Account>::default();
    account.open(0, Arc::new(NodeAccount::new(LONE_BYTES_MAX)));
    account.enter(work)
}

type Tag = Option<Arc<Account>>;

/// An allocator that counts for the [`Account`]s. Without it, only what [`admit`] is told in advance is refused.
pub struct Counting<A>(pub A);

#[inline(always)]
fn count_small(bytes: isize) {
    THREAD.with(|thread| thread.small.set(thread.small.get().wrapping_add(bytes)));
}

/// With room for the tag, if the block has one.
#[inline(always)]
fn tagged(size: usize) -> usize {
    if size < TAGGED_BYTES_MIN { size } else { size + size_of::<Tag>() }
}

/// # Safety
/// `block` is null, or has `tagged(size)` bytes.
#[inline(always)]
unsafe fn write_tag(block: *mut u8, size: usize) -> *mut u8 {
    if size < TAGGED_BYTES_MIN {
        count_small(size as isize);
    } else if !block.is_null() {
        // SAFETY: the caller's.
        unsafe { block.add(size).cast::<Tag>().write_unaligned(THREAD.with(|thread| thread.charge(size as isize))) };
    }
    block
}

/// # Safety
/// [`write_tag`] was given the same, and the tag is dropped only once.
#[inline(always)]
unsafe fn read_tag(block: *mut u8, size: usize) -> Tag {
    if size < TAGGED_BYTES_MIN {
        count_small(-(size as isize));
        return None;
    }
    // SAFETY: the caller's.
    unsafe { block.add(size).cast::<Tag>().read_unaligned() }
}

/// `None` if the tag would take the size past the largest.
#[inline(always)]
fn with_tag(layout: Layout, size: usize) -> Option<Layout> {
    Layout::from_size_align(tagged(size), layout.align()).ok()
}

// SAFETY: each block is one of the inner allocator's with the same alignment, and its tag lies past what the caller
// may touch. Nothing here unwinds.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Counting<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some(whole) = with_tag(layout, layout.size()) else { return ptr::null_mut() };
        // SAFETY: the block has room for the tag.
        unsafe { write_tag(self.0.alloc(whole), layout.size()) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let Some(whole) = with_tag(layout, layout.size()) else { return ptr::null_mut() };
        // SAFETY: the block has room for the tag.
        unsafe { write_tag(self.0.alloc_zeroed(whole), layout.size()) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block was allocated here, with this layout and a tag.
        unsafe {
            if let Some(account) = read_tag(block, layout.size()) {
                account.add(-(layout.size() as isize));
            }
            self.0.dealloc(block, Layout::from_size_align_unchecked(tagged(layout.size()), layout.align()));
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let Some(whole) = with_tag(layout, size) else { return ptr::null_mut() };
        // SAFETY: as in `dealloc` and `alloc`. A block that could not be moved keeps its tag.
        unsafe {
            let tag = read_tag(block, layout.size());
            let old = Layout::from_size_align_unchecked(tagged(layout.size()), layout.align());
            let moved = self.0.realloc(block, old, whole.size());
            match tag {
                Some(account) if moved.is_null() => std::mem::forget(account),
                Some(account) => _ = account.add(-(layout.size() as isize)),
                None => {}
            }
            write_tag(moved, size)
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{alloc::System, hint::black_box, thread};

    use rafthouse_types::Code;

    use super::*;

    #[global_allocator]
    static ALLOCATOR: Counting<System> = Counting(System);

    const MIB: usize = 1 << 20;

    fn open(limit: usize, node: &Arc<NodeAccount>) -> Arc<Account> {
        let account = Arc::<Account>::default();
        account.open(limit, node.clone());
        account
    }

    fn block(bytes: usize) -> Vec<u8> {
        black_box(Vec::with_capacity(bytes))
    }

    fn refusal(account: &Arc<Account>, bytes: usize) -> Option<Code> {
        account.enter(|| admit(bytes)).err().map(|error| error.code)
    }

    #[test]
    fn a_block_counts_for_its_maker_through_any_resizing_and_whoever_frees_it() {
        let node = Arc::new(NodeAccount::new(MIB));
        let (maker, other) = (open(0, &node), open(0, &node));
        let mut bytes = maker.enter(|| black_box(vec![7u8; 100]));
        for size in [TAGGED_BYTES_MIN - 1, TAGGED_BYTES_MIN, 3 * MIB, 200, 5 * MIB] {
            maker.enter(|| {
                bytes.resize(size, 7);
                bytes.shrink_to_fit();
            });
            assert_eq!(maker.held(), if size < TAGGED_BYTES_MIN { 0 } else { size });
            assert_eq!(bytes, vec![7; size]);
        }
        thread::scope(|scope| drop(scope.spawn(|| other.enter(|| drop(bytes)))));
        assert_eq!((maker.held(), other.held(), node.steps.load(Relaxed)), (0, 0, 0));
        assert_eq!((Arc::strong_count(&maker), maker.peak() >= 5 * MIB), (1, true));
    }

    #[test]
    fn what_is_admitted_is_counted_at_once_and_only_once() {
        let account = open(100 * MIB, &Arc::new(NodeAccount::new(usize::MAX)));
        assert_eq!(refusal(&account, usize::MAX), Some(Code::MEMORY_LIMIT_EXCEEDED));
        account.enter(|| {
            admit(90 * MIB).unwrap();
            let elsewhere = thread::scope(|scope| scope.spawn(|| refusal(&account, 90 * MIB)).join().unwrap());
            assert_eq!(elsewhere, Some(Code::MEMORY_LIMIT_EXCEEDED));
            let _first = block(80 * MIB);
            assert_eq!((account.held() / MIB, admit(0)), (90, Ok(())));
            let _second = block(80 * MIB);
            assert_eq!(admit(0).unwrap_err().code, Code::MEMORY_LIMIT_EXCEEDED);
        });
        assert_eq!((refusal(&account, 90 * MIB), account.held()), (None, 0));
    }

    #[test]
    fn small_blocks_count_until_the_thread_leaves() {
        let account = open(MIB, &Arc::new(NodeAccount::new(usize::MAX)));
        let mut blocks = Vec::new();
        let refusal = account.enter(|| {
            (0..20_000).try_for_each(|_| {
                blocks.push(block(4000));
                admit(0)
            })
        });
        assert_eq!(refusal.unwrap_err().code, Code::MEMORY_LIMIT_EXCEEDED);
        assert_eq!(account.held(), blocks.capacity() * size_of::<Vec<u8>>());
    }

    #[test]
    fn a_full_node_refuses_large_statements_and_not_small_ones() {
        let node = Arc::new(NodeAccount::new(100 * MIB));
        let (large, small) = (open(0, &node), open(0, &node));
        let left_to_a_table = large.enter(|| block(140 * MIB));
        assert_eq!(refusal(&large, 0), Some(Code::MEMORY_LIMIT_EXCEEDED));
        assert_eq!((refusal(&small, 30 * MIB), refusal(&small, 40 * MIB)), (None, Some(Code::MEMORY_LIMIT_EXCEEDED)));
        large.close();
        assert_eq!((refusal(&large, 0), refusal(&small, 100 * MIB)), (Some(Code::QUERY_WAS_CANCELLED), None));
        drop(left_to_a_table);
        assert_eq!(node.steps.load(Relaxed), 0);
    }
}
