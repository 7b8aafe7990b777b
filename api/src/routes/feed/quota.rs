//! How many of a node's event streams a key and a tenant may hold.
//!
//! Each may take only a part of what is still free. So one alone can hold thousands, and yet leaves room for the next.

/// How many streams are open.
#[derive(Clone, Copy, Default)]
pub(super) struct OpenStreams {
    pub by_all: usize,
    pub by_tenant: usize,
    pub by_key: usize,
}

impl OpenStreams {
    /// The server's own admin key may also use the last fiftieth of the slots, which no other key may.
    pub fn admits_admin(self, capacity: usize) -> bool {
        let free = capacity.saturating_sub(self.by_all);
        self.by_key < free
    }

    /// Alone, a key gets half of the slots and a tenant two thirds; or four fifths, with one stream for each key.
    pub fn admits_key(self, capacity: usize) -> bool {
        let free = (capacity - capacity.div_ceil(50)).saturating_sub(self.by_all);
        match self.by_key {
            0 => self.by_tenant < 4 * free,
            _ => self.by_tenant + self.by_key < 2 * free,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CAPACITY: usize = 5000;

    /// A new key takes all that it may.
    fn take_all(open: &mut OpenStreams) -> usize {
        open.by_key = 0;
        while open.admits_key(CAPACITY) {
            *open = OpenStreams {
                by_all: open.by_all + 1,
                by_tenant: open.by_tenant + 1,
                by_key: open.by_key + 1,
            };
        }
        open.by_key
    }

    #[test]
    fn a_greedy_key_leaves_room_for_its_tenant_and_a_greedy_tenant_for_the_others() {
        let mut open = OpenStreams::default();
        assert_eq!([take_all(&mut open), take_all(&mut open)], [2450, 613]);
        while take_all(&mut open) > 0 {}
        assert_eq!(open.by_tenant, 3920);

        open.by_tenant = 0;
        assert_eq!(take_all(&mut open), 490);
    }

    #[test]
    fn no_number_of_tenants_locks_out_the_admin() {
        let mut open = OpenStreams::default();
        while take_all(&mut open) > 0 {
            open.by_tenant = 0;
        }
        assert!(OpenStreams { by_key: 0, ..open }.admits_admin(CAPACITY));
    }
}
