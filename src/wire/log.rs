//! The bounded store of exchanges.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use super::{Direction, Exchange, ExchangeId, Frame, Heading, Status};
use crate::limits;

#[derive(Default)]
pub struct WireLog {
    exchanges: BTreeMap<ExchangeId, Exchange>,
    requests: VecDeque<ExchangeId>,
    unasked: VecDeque<ExchangeId>,
    last_id: ExchangeId,
    bytes: usize,
    /// Lowers the limit where nobody is there to look.
    pub most_bytes: Option<usize>,
    latest_request: Option<ExchangeId>,
}

impl WireLog {
    pub fn open(&mut self, server: &Arc<str>, heading: Heading, status: Status) -> ExchangeId {
        self.last_id += 1;
        let id = self.last_id;
        let ours = heading.direction == Direction::Sent;
        if ours && status == Status::Pending {
            self.latest_request = Some(id);
        }
        let (server, started) = (server.clone(), Instant::now());
        let exchange =
            Exchange { id, server, heading, status, started, duration: None, frames: Vec::new(), dropped_frames: 0 };
        self.exchanges.insert(id, exchange);
        if ours { &mut self.requests } else { &mut self.unasked }.push_back(id);
        self.trim();
        id
    }

    pub fn append(&mut self, id: ExchangeId, frame: Frame) {
        let Some(exchange) = self.exchanges.get_mut(&id) else { return };
        self.bytes += frame.bytes.len();
        exchange.frames.push(frame);
        if exchange.frames.len() > limits::FRAMES_PER_EXCHANGE {
            // The request is at the start and the answer will be at the end.
            self.bytes -= exchange.frames.remove(limits::FRAMES_PER_EXCHANGE / 2).bytes.len();
            exchange.dropped_frames += 1;
        }
        self.trim();
    }

    /// Notes how an exchange ended. The first outcome stands: an answer after a timeout changes nothing.
    pub fn close(&mut self, id: ExchangeId, status: Status) {
        let open = |exchange: &&mut Exchange| matches!(exchange.status, Status::Pending | Status::Listening);
        if let Some(exchange) = self.exchanges.get_mut(&id).filter(open) {
            exchange.status = status;
            exchange.duration = Some(exchange.started.elapsed());
        }
    }

    fn trim(&mut self) {
        loop {
            let queue = if self.unasked.len() > limits::WIRE_EXCHANGES {
                &mut self.unasked
            } else if self.requests.len() > limits::WIRE_EXCHANGES {
                &mut self.requests
            } else if self.bytes > self.most_bytes.unwrap_or(limits::WIRE_BYTES) {
                if self.exchanges.keys().next() == self.requests.front() {
                    &mut self.requests
                } else {
                    &mut self.unasked
                }
            } else {
                return;
            };
            let Some(dropped) = queue.pop_front().and_then(|id| self.exchanges.remove(&id)) else { return };
            self.bytes -= dropped.frames.iter().map(|frame| frame.bytes.len()).sum::<usize>();
        }
    }

    pub fn get(&self, id: ExchangeId) -> Option<&Exchange> {
        self.exchanges.get(&id)
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Exchange> {
        self.exchanges.values()
    }

    /// The newest request of ours, which a view follows in preference to notifications.
    pub fn latest_request(&self) -> Option<ExchangeId> {
        self.latest_request
    }

    /// How many exchanges there have been, dropped ones included.
    pub fn total(&self) -> u64 {
        self.last_id
    }

    pub fn dropped(&self) -> u64 {
        self.last_id - self.exchanges.len() as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_notifications_leaves_the_requests_in_place() {
        let (mut log, server) = (WireLog::default(), Arc::from("s"));
        let call = log.open(&server, Heading::new(Direction::Sent, "tools/call", None), Status::Pending);
        for _ in 0..limits::WIRE_EXCHANGES + 7 {
            log.open(&server, Heading::new(Direction::Received, "notifications/message", None), Status::Notice);
        }
        assert_eq!((log.get(call).is_some(), log.latest_request(), log.dropped()), (true, Some(call), 7));
    }

    #[test]
    fn a_long_exchange_keeps_its_request_and_its_answer() {
        let mut log = WireLog::default();
        let id = log.open(&Arc::from("s"), Heading::new(Direction::Sent, "tools/call", None), Status::Pending);
        (0..=1_500).for_each(|number| log.append(id, Frame::received(number.to_string())));
        let exchange = log.get(id).unwrap();
        assert_eq!(exchange.frames[0].bytes, "0");
        assert_eq!(exchange.frames.last().unwrap().bytes, "1500");
        assert_eq!(exchange.dropped_frames, 501);
    }
}
