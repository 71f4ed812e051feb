# UCI Online Retail, by Daqing Chen, as one file a day. Rows with no customer are dropped.
name: retail
data:
  path: data/online-retail
  user: CustomerID
  item: StockCode
  time: InvoiceDate
features:
  user: {Country: sparse}
