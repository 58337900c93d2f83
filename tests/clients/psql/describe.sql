\dn
\d
\dt
\di
\dv
\ds archive.*
\d customers
\d+ customers
\d orders
\d by_customer
\d+ by_email
\d+ large_orders
\d archive.receipts
\d nothing
