package config

// A Policy is what no spec on a dock may do, whoever applies it. The zero Policy forbids nothing.
type Policy struct {
	RequirePins       bool   `yaml:"requirePins"`
	RequireNamedHosts bool   `yaml:"requireNamedHosts"`
	HTTPSOnly         bool   `yaml:"httpsOnly"`
	RemoteHosts       *Rules `yaml:"remoteHosts"` // nil: any
	NoInstallScripts  bool   `yaml:"noInstallScripts"`
	RefuseUnchecked   bool   `yaml:"refuseUnchecked"` // needs an installed tree, so it is no Breach
}
