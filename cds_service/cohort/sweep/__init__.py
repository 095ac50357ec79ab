"""A population's bulk export, made into a worklist.

export     has the site's server write the files (`manifest` lists them), and downloads them
sift       copies out the lines that could show a nodule (`leads`); later, the suspects' charts
grouping   brings each patient's lines together, with DuckDB
charts     screens the leads, and reads the suspects' charts with the hook's reader
wanted     lists whose charts those are
site       at a site: fetches what the export lacks; `recording` puts each patient in the ledger
output     sorts the rows and writes the file
run        takes these steps in turn; `work` holds each result, so that a sweep can resume
"""
