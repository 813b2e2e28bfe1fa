ann: {active: true}
ben: {active: true}
cat: {active: true}
dev: {active: true}
eli: {active: true}
fay: {active: true}
gus: {active: true}
hal: {active: true}
