\dn
\dt
\di app.*
\dv
\ds
\du postgres
\d+ author
\d app.book
\d "Visit log"
\d+ app.book_lower_price_kind_idx
\d+ cheap
\d author_id_seq
\d app.book_id_seq
\dp author
\df
\dT
