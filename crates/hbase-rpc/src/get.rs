//! Reads of rows by their keys.

use prost::Message;

use crate::{
    Client, MAX_KEY_BYTES, Read, Result, Rows, TableName,
    batch::{Actions, cell_count},
    failure::Tried,
    frame::{Reply, Request, Service},
    locator::Target,
    messages::{GetResponse, put_bytes},
    retry::Budget,
    rows::Cutter,
};

struct Gets<'a> {
    keys: &'a [&'a [u8]],
    /// A `Get` message without its row.
    template: Vec<u8>,
}

impl Gets<'_> {
    fn message(&self, action: usize, out: &mut Vec<u8>) {
        out.reserve(self.keys[action].len() + self.template.len() + 4);
        put_bytes(out, 1, self.keys[action]);
        out.extend_from_slice(&self.template);
    }
}

impl Actions for Gets<'_> {
    fn key(&self, action: usize) -> &[u8] {
        self.keys[action]
    }

    fn cells(&self, _: usize) -> &[u8] {
        &[]
    }

    fn encode(&self, action: usize, scratch: &mut Vec<u8>, out: &mut Vec<u8>) {
        self.message(action, scratch);
        put_bytes(out, 3, scratch);
    }
}

impl Client {
    /// One row of the result for each key, in their order. Keys may repeat.
    pub async fn get(&self, table: &TableName, keys: &[&[u8]], read: &Read) -> Result<Rows> {
        let gets = Gets { keys, template: read.message().encode_to_vec() };
        // HBase throws at a key that no row can have.
        let is_possible = |key: &[u8]| (1..=MAX_KEY_BYTES).contains(&key.len());
        if keys.len() == 1 && is_possible(keys[0]) {
            let mut budget = Budget::new(self);
            loop {
                match self.get_one(table, &gets, &budget).await {
                    Ok(rows) => return Ok(rows),
                    Err(failure) => budget.recover(failure).await?,
                }
            }
        }
        let mut rows = Rows::missing(keys.len());
        let pending = (0..keys.len()).filter(|&action| is_possible(keys[action])).collect();
        self.run_batch(table, &gets, pending, Some(&mut rows)).await?;
        Ok(rows)
    }

    async fn get_one(
        &self,
        table: &TableName,
        gets: &Gets<'_>,
        budget: &Budget<'_>,
    ) -> Tried<Rows> {
        let location = self.locate(table, Target::Holding(gets.key(0)), budget).await?;
        let mut get = Vec::new();
        gets.message(0, &mut get);
        let mut body = Vec::with_capacity(get.len() + 48);
        put_bytes(&mut body, 1, &location.specifier.encode_to_vec());
        put_bytes(&mut body, 2, &get);
        let request = Request::new(Service::Data, "Get", &body, budget.timeout());
        let reply = self.shared.transport.send(&location.server, &request).reply().await;
        let reply = reply.inspect_err(|why| self.shared.locations.report(table, &location, why))?;
        Ok(row_of(reply)?)
    }
}

pub fn row_of(reply: Reply) -> Result<Rows> {
    let response: GetResponse = reply.decode()?;
    let mut cutter = Cutter::new(&reply.cells);
    let cells = cutter.cut(cell_count(response.result.as_ref())?)?;
    cutter.finish()?;
    let mut rows = Rows::default();
    let block = rows.hold(reply.cells);
    rows.push(block, cells);
    Ok(rows)
}
