"""`python -m tsfreq` is the `tsfreq` command."""

import sys

from tsfreq.cli.main import main

sys.exit(main())
