# The tag of the operator's image. The default is the chart's appVersion.
tag: ""
