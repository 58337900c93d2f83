//! Making and deleting namespaces and tables, which the master does in procedures.
//!
//! A request may be sent twice, so finding the work already done is never an error.

use std::time::Duration;

use prost::Message;

use crate::{
    Client, Error, Result, TableName, TableSchema,
    failure::{Exception, Failure},
    messages::{
        CreateNamespaceRequest, CreateTableRequest, GetProcedureResultResponse,
        GetTableDescriptorsResponse, Procedure, TableNames, TableRequest, Text,
    },
    retry::Budget,
    table::check_namespace,
};

pub(crate) const POLL_INTERVAL: Duration = Duration::from_millis(40);
const RUNNING: i32 = 1;
const FINISHED: i32 = 2;

impl Client {
    /// It is no error if it exists.
    pub async fn create_namespace(&self, name: &str) -> Result<()> {
        check_namespace(name)?;
        let request = CreateNamespaceRequest { namespace: Text { text: name.into() } };
        self.run_procedure("CreateNamespace", &request, &["NamespaceExistException"]).await
    }

    /// It is no error if it exists, or another client is making it. Returns once it can be used.
    pub async fn create_table(&self, table: &TableName, schema: &TableSchema) -> Result<()> {
        let request = CreateTableRequest { schema: schema.message(table) };
        self.run_procedure("CreateTable", &request, &["TableExistsException"]).await?;
        self.regions(table).await.map(drop)
    }

    pub async fn describe_table(&self, table: &TableName) -> Result<TableSchema> {
        let request = TableRequest { table: table.message() };
        let absent = ["TableNotFoundException", "NamespaceNotFoundException"];
        let reply: Option<GetTableDescriptorsResponse> =
            self.call_master("GetTableDescriptors", &request, &absent).await?;
        let schema = reply.and_then(|mut reply| reply.schemas.pop());
        schema.map(TableSchema::from_message).ok_or_else(|| Error::NoSuchTable(table.to_string()))
    }

    /// With all its tables. It is no error if it does not exist.
    pub async fn delete_namespace(&self, name: &str) -> Result<()> {
        check_namespace(name)?;
        // HBase refuses these too, but only after their tables would be gone.
        if ["default", "hbase"].contains(&name) {
            return Err(Error::Refused(format!("the namespace \"{name}\" cannot be deleted")));
        }
        let namespace = Text { text: name.into() };
        let absent = ["NamespaceNotFoundException"];
        let listed: Option<TableNames> =
            self.call_master("ListTableNamesByNamespace", &namespace, &absent).await?;
        let deletions = listed.unwrap_or_default().tables.into_iter().map(|table| async {
            let request = TableRequest { table };
            let done = ["TableNotFoundException", "TableNotEnabledException"];
            self.run_procedure("DisableTable", &request, &done).await?;
            self.run_procedure("DeleteTable", &request, &done[..1]).await
        });
        futures::future::try_join_all(deletions).await?;
        self.shared.locations.forget_namespace(name);
        self.run_procedure("DeleteNamespace", &namespace, &absent).await
    }

    /// `None` if the master throws one of the `harmless` exceptions.
    async fn call_master<R: Message + Default>(
        &self,
        method: &'static str,
        request: &impl Message,
        harmless: &[&str],
    ) -> Result<Option<R>> {
        let mut budget = Budget::new(self);
        loop {
            match self.ask_master(method, request, budget.timeout()).await {
                Ok(reply) => return Ok(Some(reply)),
                Err(failure) if failure.is_any_of(harmless) => return Ok(None),
                Err(failure) => budget.recover(failure).await?,
            }
        }
    }

    /// Starts a procedure, and waits for its end.
    pub(crate) async fn run_procedure(
        &self,
        method: &'static str,
        request: &impl Message,
        harmless: &[&str],
    ) -> Result<()> {
        let mut budget = Budget::new(self);
        while let Some(procedure) = self.call_master::<Procedure>(method, request, harmless).await?
        {
            let result = loop {
                self.shared.transport.sleep(POLL_INTERVAL).await;
                let timeout = budget.timeout();
                match self.ask_master("getProcedureResult", &procedure, timeout).await {
                    Ok(GetProcedureResultResponse { state: RUNNING, .. }) => {
                        budget.check(|| format!("the master has not finished {method}"))?;
                    }
                    Ok(result) => break result,
                    Err(failure) => budget.recover(failure).await?,
                }
            };
            let failure = match result.exception.map(|exception| exception.generic) {
                Some(thrown) => Exception::new(&thrown.class, &thrown.message, true),
                None if result.state == FINISHED => return Ok(()),
                None => {
                    budget.recover(Failure::Lost(format!("the master forgot {method}"))).await?;
                    continue;
                }
            };
            if !harmless.contains(&failure.class.as_str()) {
                return Err(Error::Refused(failure.to_string()));
            }
            break;
        }
        Ok(())
    }
}
