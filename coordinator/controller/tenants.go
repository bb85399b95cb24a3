package controller

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"millrace/coordinator/access"
	"millrace/coordinator/metadata"
	"millrace/coordinator/settings"
)

func describeTenant(image *metadata.Image, name string, names []string) ([]settings.Entry, *metadata.Error) {
	t, ok := image.Tenant(name)
	if !ok {
		return nil, metadata.UnknownTenant(name)
	}
	return settings.DescribeTenant(t, names), nil
}

func (a AlterSettings) planTenant(p *planner) (metadata.Record, *metadata.Error) {
	old, exists := p.Tenant(a.Resource.Name)
	var stored settings.Values
	if exists {
		stored = settings.TenantValues(old)
	}
	values, err := a.edit(settings.TenantSettings, stored)
	if err != nil {
		return nil, badSettings(err)
	}
	sets := slices.ContainsFunc(a.Edits, func(e settings.Edit) bool { return e.Op != settings.Delete })
	switch t := values.Tenant(a.Resource.Name); {
	case t.Prefix == "" && sets:
		return nil, metadata.Errorf(kerr.InvalidConfig, "tenant %.80q needs a %s before it can have limits", t.Name, settings.TenantPrefix)
	case t.Prefix == "" && exists:
		return &metadata.SetTenant{Tenant: access.Tenant{Name: t.Name}}, nil
	case t.Prefix == "" || t == old:
		return nil, nil
	case !exists && p.TenantCount() >= p.most.tenants:
		return nil, metadata.Errorf(kerr.PolicyViolation, "the cluster has %d tenants, which is the most", p.most.tenants)
	default:
		return &metadata.SetTenant{Tenant: t}, nil
	}
}
