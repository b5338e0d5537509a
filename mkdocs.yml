site_name: bayes-spark
site_description: Bayesian classification for data lakes, on Apache Spark
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
hooks:
  - scripts/docs_site.py
validation:
  anchors: warn
