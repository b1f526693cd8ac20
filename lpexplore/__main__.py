import sys

from lpexplore.cli import main

sys.exit(main())
