//! The bounded store of exchanges.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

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
        // A list that is fetched again in the background must not draw the view away from a call.
        let is_setup = |method: &str| method.ends_with("/list") || ["initialize", "server/discover"].contains(&method);
        let is_on_work =
            || self.latest_request.and_then(|id| self.get(id)).is_some_and(|last| !is_setup(&last.heading.method));
        if ours && status == Status::Pending && !(heading.method.ends_with("/list") && is_on_work()) {
            self.latest_request = Some(id);
        }
        self.exchanges.insert(id, Exchange::new(id, server, heading, status));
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
            let has_ended =
                |id: &ExchangeId| self.exchanges.get(id).is_none_or(|known| known.status != Status::Pending);
            let oldest = if self.unasked.len() > limits::WIRE_EXCHANGES {
                self.unasked.pop_front()
            } else if self.requests.len() > limits::WIRE_EXCHANGES {
                self.requests.pop_front()
            } else if self.bytes > self.most_bytes.unwrap_or(limits::WIRE_BYTES) {
                // A running call's frames are still to be stored.
                match self.requests.iter().position(has_ended) {
                    Some(at) if self.unasked.front().is_none_or(|unasked| self.requests[at] < *unasked) => {
                        self.requests.remove(at)
                    }
                    _ => self.unasked.pop_front(),
                }
            } else {
                None
            };
            let Some(dropped) = oldest.and_then(|id| self.exchanges.remove(&id)) else { return };
            self.bytes -= dropped.frames.iter().map(|frame| frame.bytes.len()).sum::<usize>();
        }
    }

    /// Has a view follow this exchange, which the user has written.
    pub fn point_at(&mut self, id: ExchangeId) {
        self.latest_request = Some(id);
    }

    pub fn get(&self, id: ExchangeId) -> Option<&Exchange> {
        self.exchanges.get(&id)
    }

    pub(super) fn get_mut(&mut self, id: ExchangeId) -> Option<&mut Exchange> {
        self.exchanges.get_mut(&id)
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
    fn a_list_is_followed_after_a_handshake_but_not_after_a_call() {
        let mut log = WireLog::default();
        let followed =
            ["initialize", "tools/list", "tools/call", "prompts/list", "initialize", "tools/list"].map(|method| {
                log.open(&"s".into(), Heading::new(Direction::Sent, method, None), Status::Pending);
                log.latest_request().unwrap()
            });
        assert_eq!(followed, [1, 2, 3, 3, 5, 6]);
    }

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
