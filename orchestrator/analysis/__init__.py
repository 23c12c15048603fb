"""Pure functions from a campaign's state to figures, and from figures to pages.

Figures     status; report, which gathers overall, resilience and confirm
Verdicts    pairing -> inference (on statistics) -> confirm -> eligibility. A plan freezes the hash of these five,
            so any edit of them voids the claims of campaigns that were planned before it
Sizing      power, which runs inference on the campaigns that world makes up
Pages       each *_page puts figures into the blocks of document, with the help of wording; overview makes plots
HTML        webpage and plots draw blocks; report_webpage lays out the report, and explorer its trials
Exports     rows_csv, junit and trajectory
"""
