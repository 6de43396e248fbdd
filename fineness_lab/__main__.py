from fineness_lab.cli import main

raise SystemExit(main())
