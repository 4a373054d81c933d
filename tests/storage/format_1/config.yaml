name: shop
monitor: monitor.json
time: {column: ts}
slice_by: [shop]
input: {path: rows.csv}
tracking: {counts: {path: counts}}
results: {path: results}
